"""The quality of a language model on a text, by llama-perplexity's protocol: `eval` of one, and `llm --data`.

`request` tells such a Spec from others, and `chunks` cuts the text. `measuring` takes each chunk's logits from every
model's own runtime in turn, and `scores` keeps three numbers for each token of them. `judging` compares two cases.
"""
