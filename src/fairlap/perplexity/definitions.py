"""What a language model's scores mean."""

from functools import partial

from fairlap.catalog.entry import Entry

_score = partial(Entry, kind="metric", score=True, compared_by="difference", better="lower")

ENTRIES: list[Entry] = [
    _score(
        "perplexity",
        title="Perplexity",
        definition="How surprised a language model is by a text: it is as unsure as if it chose among this many "
        "tokens. The text is cut into chunks of 512 tokens, each is read from an empty context, and its last 255 "
        "tokens are scored, as in llama-perplexity. The interval is over chunks.",
        caveat="It depends on the text and the tokenizer, so compare it only where both are the same. A model with a "
        "shorter context makes the chunks that short for all.",
        formula="exp(mean of −log(the probability given to the token that followed))",
        in_ranking=True,
    ),
    _score(
        "kl_divergence",
        title="KL divergence",
        definition="How far a language model's probabilities for the next token are from the first model's, in nats, "
        "as a mean over the tokens that perplexity scores. The first model's own is 0. The interval is over chunks.",
        caveat="It is absent where the vocabularies differ. It says how much a model changed, and not for the better "
        "or the worse, so put the float model first.",
        formula="mean over tokens of Σ p × log(p / q), where p is the first model's",
        shown_as=("kl",),
    ),
    _score(
        "kl_divergence_median",
        title="Median KL divergence",
        definition="The KL divergence of the usual token.",
    ),
    _score(
        "kl_divergence_p99",
        title="99th percentile KL divergence",
        definition="The KL divergence that 99% of the tokens stay within.",
        caveat="Each chunk has only two or three tokens above it.",
    ),
    _score(
        "top_token_agreement",
        title="Top-token agreement",
        definition="The share of the scored tokens at which a language model finds the same next token likeliest as "
        "the first model does. The interval is over chunks.",
        unit="share",
        better="higher",
    ),
    Entry(
        "vocabularies-differ",
        "warning",
        "Different vocabularies",
        "Two language models number their tokens differently, so their probabilities are not of the same things. "
        "Each has its perplexity on its own tokens, and a larger token is harder to predict.",
        advice="To compare their quality, put each after its own float model.",
    ),
    Entry(
        "tokenizers-differ",
        "warning",
        "Different tokenizers",
        "Two language models have one vocabulary, and split the text differently. Both were scored on the first "
        "model's tokens, so the scores leave out what the other tokenizer costs.",
        advice="Both were scored on the latter's tokens. If the text spells out a control token such as <unk>, that "
        "is the cause. Otherwise convert the model again with its own tokenizer.",
    ),
]
