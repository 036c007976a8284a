from fairlap.catalog.entry import Entry

ENTRIES: list[Entry] = [
    Entry(
        "time_to_first_token",
        "metric",
        "Time to first token",
        "From handing the prompt to the loaded model until the first new token is chosen.",
        caveat="It includes tokenizing the prompt, leaves out loading, and grows with the prompt's length.",
        unit="ns",
        better="lower",
        gated=True,
    ),
    Entry(
        "prefill_rate",
        "metric",
        "Prefill rate",
        "Prompt tokens read per second.",
        caveat="It depends on the prompt's length, so compare equal lengths. ExecuTorch's text runner "
        "counts tokenizing as prefill; llama-bench does not tokenize.",
        unit="1/s",
        better="higher",
        formula="prompt tokens / prefill time",
        gated=True,
    ),
    Entry(
        "decode_rate",
        "metric",
        "Decode rate",
        "Tokens made per second after the first, which prefill makes.",
        caveat="It falls as the context fills. ExecuTorch's text runner counts sampling as decoding; "
        "llama-bench does not sample.",
        unit="1/s",
        better="higher",
        formula="decoded tokens / time from the first token to the last",
        gated=True,
    ),
    Entry(
        "token_latency",
        "metric",
        "Token latency",
        "The time from one new token to the next.",
        caveat="The wait for the first token is not among them.",
        unit="ns",
        better="lower",
    ),
    Entry(
        "token_latency_p95",
        "metric",
        "95th percentile token latency",
        "The time that 95% of the decoded tokens stayed within, over all generations. Nothing is trimmed.",
        caveat="Absent below 59 tokens. It holds both noise and the slowing as the context fills.",
        unit="ns",
    ),
    Entry(
        "token_latency_p99",
        "metric",
        "99th percentile token latency",
        "The time that 99% of the decoded tokens stayed within, over all generations. Nothing is trimmed.",
        caveat="Absent below 299 tokens. It holds both noise and the slowing as the context fills.",
        unit="ns",
    ),
    Entry("prompt_tokens", "metric", "Prompt tokens", "The tokens that prefill read.", unit="count"),
    Entry(
        "decoded_tokens",
        "metric",
        "Decoded tokens",
        "The tokens made by decoding. Prefill makes the first new token, so N new tokens count as N−1.",
        unit="count",
    ),
    Entry(
        "sampling_time",
        "metric",
        "Sampling time",
        "The time that one generation spent choosing tokens from the model's scores, all tokens together.",
        caveat="The text runner adds up whole milliseconds, so one generation's figure is rough. `llm` gives "
        "the mean of all its generations, and nothing if they add up to under 10 ms.",
        unit="ns",
    ),
    Entry(
        "model_execution_time",
        "metric",
        "Model execution time",
        "The time that one generation spent inside the model, prefill and decoding together.",
        caveat="The text runner adds up whole milliseconds, and older versions don't report it.",
        unit="ns",
    ),
    Entry(
        "tokenizer_load_time",
        "metric",
        "Tokenizer load time",
        "The time to construct the text runner, which reads the tokenizer and the model's metadata.",
        caveat="An app waits for both this and the load time. The runner's own statistics leave it out.",
        unit="ns",
        better="lower",
    ),
    Entry(
        "context_slowdown",
        "statistic",
        "Context slowdown",
        "Token latency in the last quarter of a generation's decoded tokens, over that in the first quarter. "
        "Each launch gives one ratio, and the interval is over launches.",
        caveat="Absent below 8 decoded tokens. For a wider range, sweep --prompt-tokens.",
        unit="ratio",
    ),
    Entry(
        "parting",
        "term",
        "Parting",
        "The first new token at which a model's text differs from the baseline's, on one prompt with greedy sampling.",
        caveat="Sound exports of the same weights part too, where two tokens score nearly alike. So it fails no "
        "gate: read the texts.",
    ),
    Entry(
        "ended-early",
        "warning",
        "Ended early",
        "The model chose an end-of-text token before it had made --new-tokens. Counts and rates are of the "
        "tokens that it made.",
        caveat="A shorter text fills less of the context, so it decodes faster. The Python bindings can't make a "
        "model go on.",
        advice="For a longer run, give a prompt that asks for a longer answer, or another --prompt-tokens. To "
        "compare decode rates, lower --new-tokens until every model makes them all.",
    ),
]
