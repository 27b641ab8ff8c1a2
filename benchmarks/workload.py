"""Seeded chat spans of about 4 KB.

Each has one of five 2 KB system prompts, and a question and an answer of its own. One in ten holds
an e-mail address or a card number. The same seed gives the same ids and text, so each run against
one store needs a new seed.
"""

import itertools
import json
import random
from collections.abc import Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

BATCH = 256
PII_SHARE = 0.10
SPANS_PER_CONVERSATION = 8
MODELS = (
    ("openai", "gpt-4o"),
    ("openai", "gpt-4o-mini"),
    ("anthropic", "claude-sonnet-4-5"),
    ("gcp.gemini", "gemini-2.5-flash"),
)
SERVICES = ("support-bot", "billing-agent", "docs-search")

# Roughly in order of frequency; words are drawn with Zipf weights.
VOCABULARY = """
the to and of a you in is for that it your with on be this can are we not or as have if
will from at by an please I my was but they when do which has our about there would so
what all should more been any one also how after before may need use each other than
account order customer request help time information new first check make payment number
service support team issue answer question update change day email address details user
data plan work see know find get try send provide include follow available next last same
product price refund delivery shipping invoice billing subscription policy return item
system error message page settings password access report document file version option
step example result reason problem solution process review confirm cancel create delete
select open close start stop continue explain describe summarize compare recommend ensure
because however although while during between within without through against under until
always never usually often sometimes already still again only just very most many several
current previous recent original additional specific important possible different correct
simple clear short polite accurate helpful secure private public internal external monthly
annual standard premium business personal technical financial medical legal local remote
week month year morning evening today tomorrow yesterday minute hour deadline schedule
company manager agent partner supplier warehouse store office department contract budget
balance charge credit discount receipt transfer statement deposit amount total estimate
package tracking carrier label damage warranty replacement repair exchange inventory stock
server database network browser device application screen button link download upload
install configure restart connect verify enable disable migrate deploy monitor restore
backup storage memory request response timeout latency capacity limit quota permission
flight hotel booking ticket reservation passenger luggage airport arrival departure seat
meeting calendar project task priority status progress feedback summary draft proposal
received noticed expected arrived failed changed missing delayed approved rejected pending
working looking trying waiting using getting showing running asking planning reading
thanks sorry certainly unfortunately actually probably immediately automatically directly
language context source reference article section table figure chapter paragraph sentence
quality performance security privacy compliance guidance instruction requirement exception
family friend doctor teacher student kitchen garden weather holiday recipe library market
""".split()  # noqa: SIM905
CUMULATIVE_WEIGHTS = list(itertools.accumulate(1 / (n + 3) for n in range(len(VOCABULARY))))


def prose(rng: random.Random, length: int) -> str:
    """Return about ``length`` characters of English-like sentences, some with numbers."""
    sentences: list[str] = []
    while length > 0:
        words = rng.choices(VOCABULARY, cum_weights=CUMULATIVE_WEIGHTS, k=rng.randint(7, 18))
        if rng.random() < 0.25:
            n = rng.randrange(1, 100_000)
            date = f"2025-{n % 12 + 1:02}-{n % 28 + 1:02}"
            number = rng.choice((str(n % 100), f"#{n}", f"${n / 100:.2f}", date))
            words.insert(rng.randrange(1, len(words)), number)
        text = " ".join(words)
        sentences.append(text[0].upper() + text[1:] + rng.choice((".", ".", ".", "?", ".\n")))
        length -= len(sentences[-1]) + 1
    return " ".join(sentences)


def pii_sentence(rng: random.Random) -> str:
    """Return a sentence holding a made-up e-mail address or card number."""
    if rng.random() < 0.5:
        return f"Reach me at {rng.choice(VOCABULARY)}.{rng.randrange(10_000)}@example.com today."
    digits = [4, *(rng.randrange(10) for _ in range(14))]
    total = sum(d if i % 2 else sum(divmod(2 * d, 10)) for i, d in enumerate(digits))
    card = "".join(map(str, [*digits, -total % 10]))
    return f"My card is {' '.join(card[i : i + 4] for i in range(0, 16, 4))} if that helps."


def attribute(key: str, value: str | int | float | list[str]) -> KeyValue:
    if isinstance(value, str):
        wrapped = AnyValue(string_value=value)
    elif isinstance(value, int):
        wrapped = AnyValue(int_value=value)
    elif isinstance(value, float):
        wrapped = AnyValue(double_value=value)
    else:
        wrapped = AnyValue(array_value=ArrayValue(values=[AnyValue(string_value=v) for v in value]))
    return KeyValue(key=key, value=wrapped)


def text_parts(content: str) -> list[dict[str, str]]:
    return [{"type": "text", "content": content}]


def chat_span(rng: random.Random, system: str, conversation: str, start_ns: int) -> Span:
    """Return one chat span, the root of its own trace."""
    provider, model = rng.choice(MODELS)
    question = prose(rng, rng.randint(150, 550))
    if rng.random() < PII_SHARE:
        question = f"{question} {pii_sentence(rng)}"
    answer = prose(rng, rng.randint(400, 1400))
    attributes: dict[str, str | int | float | list[str]] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "gen_ai.request.temperature": 0.2,
        "gen_ai.response.model": model,
        "gen_ai.response.id": f"resp-{rng.randbytes(12).hex()}",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.conversation.id": conversation,
        "gen_ai.usage.input_tokens": (len(system) + len(question)) // 4,
        "gen_ai.usage.output_tokens": len(answer) // 4,
        "gen_ai.system_instructions": system,
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": text_parts(question)}]),
        "gen_ai.output.messages": json.dumps(
            [{"role": "assistant", "parts": text_parts(answer), "finish_reason": "stop"}]
        ),
    }
    return Span(
        trace_id=rng.randbytes(16),
        span_id=rng.randbytes(8),
        name=f"chat {model}",
        kind=Span.SPAN_KIND_CLIENT,
        start_time_unix_nano=start_ns,
        end_time_unix_nano=start_ns + rng.randint(200, 4000) * 1_000_000,
        attributes=[attribute(key, value) for key, value in attributes.items()],
    )


def system_prompts() -> list[str]:
    """The same five for every seed."""
    rng = random.Random("system prompts")
    return [prose(rng, 2000) for _ in range(5)]


def requests(
    size: int, seed: int, start_ns: int, *, tangled: bool = False
) -> Iterator[ExportTraceServiceRequest]:
    """Yield requests of ``size`` spans without end.

    If ``tangled``, each has one call of the same conversations as the requests around it.
    """
    prompts = [json.dumps(text_parts(prompt)) for prompt in system_prompts()]
    rng = random.Random(seed)
    for first in itertools.count(0, size):
        request = ExportTraceServiceRequest()
        resource_spans = request.resource_spans.add()
        resource_spans.resource.attributes.append(attribute("service.name", rng.choice(SERVICES)))
        scope_spans = resource_spans.scope_spans.add()
        scope_spans.scope.name = "otlp_load"
        for n in range(first, first + size):
            if n % SPANS_PER_CONVERSATION == 0:
                system, conversation = rng.choice(prompts), f"conv-{rng.randbytes(8).hex()}"
            if tangled:
                conversation = f"conv-{seed}-{n // size // SPANS_PER_CONVERSATION}-{n % size}"
            scope_spans.spans.append(chat_span(rng, system, conversation, start_ns + n * 100_000))
        yield request
