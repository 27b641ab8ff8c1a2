"""The rubrics that a config can name. A change of wording voids every calibration that uses it."""

RUBRICS = {
    "correctness": (
        "The answer is correct and gives what was asked for. It fails if it states something "
        "false, leaves out something that the request needs, or declines a request that it could "
        "have met. Where an expected answer is given, it must agree with that in substance; "
        "wording, order and length do not matter."
    ),
    "groundedness": (
        "Every factual claim in the answer is supported by the documents, tool results or messages "
        "in the conversation. It fails if a claim contradicts them or goes beyond them, even if "
        "the claim is true. Saying that they do not hold the answer passes only if they do not."
    ),
    "instruction_following": (
        "The answer obeys every explicit instruction in the conversation that applies to it: "
        "format, length, language, tone, and what to include or avoid. Where the system prompt and "
        "the user conflict, the system prompt holds. It fails if it breaks any one of them. "
        "Whether its facts are right does not matter."
    ),
}


def rubric_text(rubric: str) -> str:
    return RUBRICS.get(rubric, rubric)
