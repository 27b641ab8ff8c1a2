"""The tables as they are now. A change here needs a migration, and a test says so.

Times are Unix seconds, money is nano-dollars, and a ``body`` is compressed JSON.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData()


def _serial() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _index_where_set(name: str, column: str) -> Index:
    given = text(f"{column} IS NOT NULL")
    return Index(name, column, sqlite_where=given, postgresql_where=given)


#: The lot of a conversation that sampling would have removed, but for a person's label.
SPARED = -1
_NOT_BILLED = text("billed IS NULL")

identity = Table("identity", metadata, _key("name"), _required("value"))

tallies = Table(
    "tallies", metadata, _key("name"), _key("first"), _key("second"), _required("value", BigInteger)
)

audit = Table(
    "audit",
    metadata,
    _serial(),
    _required("at", Double),
    _required("actor"),
    _required("action"),
    _required("subject"),
    _required("reason"),
    _required("detail"),
)

# Collecting

spool = Table(
    "spool",
    metadata,
    _serial(),
    _required("signal"),
    _required("received_at", Double),
    _required("size", BigInteger),
    _required("request", LargeBinary),
    # An id is never used again, so a slow reader cannot claim a request that it has not read.
    sqlite_autoincrement=True,
)

outbox = Table(
    "outbox",
    metadata,
    _serial(),
    _required("destination"),
    _required("signal"),
    _required("size", BigInteger),
    _required("taken_until", Double),
    _required("request", LargeBinary),
    Index("outbox_by_destination", "destination", "id"),
    sqlite_autoincrement=True,
)

set_aside = Table(
    "set_aside",
    metadata,
    _serial(),
    _required("at", Double),
    _required("stage"),
    _required("cause"),
    _required("content", LargeBinary),
    Index("set_aside_by_age", "at"),
)

fragments = Table(
    "fragments",
    metadata,
    _key("trace_id"),
    _key("span_id"),
    _key("kind"),
    _required("arrived_at", Double),
    _required("used", Boolean),
    _required("body", LargeBinary),
)

waiting_traces = Table(
    "waiting_traces",
    metadata,
    _key("trace_id"),
    _required("due_at", Double),
    # Orders those that arrived together, so that a turn is filed after the one that it extends.
    _required("started_at", Double),
    # Of its fragments, unpacked.
    _required("size", BigInteger),
    _required("settled", Boolean),
    Index("waiting_traces_by_due", "due_at", "started_at"),
    sqlite_with_rowid=False,
)

names = Table("names", metadata, _key("kind"), _key("name"))

preambles = Table(
    "preambles",
    metadata,
    _serial(),
    _required("digest"),
    _required("body", LargeBinary),
    UniqueConstraint("digest", name="preambles_by_digest"),
)

#: Inline images and documents, as they came. The id is that of their placeholder.
media = Table(
    "media",
    metadata,
    _key("id"),
    _required("type"),
    _required("size", BigInteger),
    _required("body", LargeBinary),
    Index("media_by_size", "size"),  # So that their sum reads no body.
)

media_uses = Table(
    "media_uses",
    metadata,
    _key("trace_id"),
    _key("span_id"),  # Empty while the trace holds it for a call that is not curated yet.
    _key("media"),
    _required("check_at", Double),
    Index("media_uses_by_media", "media"),
    Index("media_uses_by_check", "check_at"),
)

calls = Table(
    "calls",
    metadata,
    _serial(),
    _required("trace_id"),
    _required("span_id"),
    _required("task"),
    _required("conversation"),
    _required("partition"),
    _required("revision"),
    # Its `spangate.arm`, and its model's family. Each is empty where it has none.
    _required("arm"),
    _required("model"),
    _required("started_at", Double),
    _required("curated_at", Double),
    Column("case_id", Text),
    Column("reason", Text),
    Column("cost", BigInteger),
    # A digest of the response id.
    Column("response", Text),
    _required("ancestors"),
    # Whether the application stated its right answer.
    _required("stated", Boolean),
    Column("opened_at", Double),
    Column("preamble", BigInteger),
    Column("use", Text),
    # The family of the model that the response names.
    Column("answered_by", Text),
    # Whether `billing` counts it. Earlier releases leave it unset.
    Column("billed", Boolean),
    _required("body", LargeBinary),
    # Its conversation id, where that has too many calls and its conversation is only a part.
    Column("split_from", Text),
    UniqueConstraint("trace_id", "span_id", name="calls_by_span"),
    Index("calls_by_task", "task", "id"),
    Index("calls_by_start", "task", "started_at"),
    Index("calls_by_age", "curated_at"),
    Index("calls_by_conversation", "conversation"),
    Index("calls_not_billed", "id", sqlite_where=_NOT_BILLED, postgresql_where=_NOT_BILLED),
    Index("calls_by_use", "task", "use", "id"),
    Index("calls_by_use_and_start", "task", "use", "started_at"),
    _index_where_set("calls_by_split", "split_from"),
    _index_where_set("calls_by_preamble", "preamble"),
    _index_where_set("calls_by_case", "case_id"),
    _index_where_set("calls_by_response", "response"),
    # An id is never used again, or a reader that has passed it would miss its second call.
    sqlite_autoincrement=True,
)

# One row: the rules that calls are sorted under, and how far a change of them has come.
sorting = Table(
    "sorting", metadata, _key("rules"), _required("held_until", Double), Column("after", BigInteger)
)

uses = Table("uses", metadata, _key("task"), _key("key"), _required("template", LargeBinary))

use_searches = Table(
    "use_searches",
    metadata,
    _key("task"),
    Column("curated", BigInteger),
    _required("at", Double),
    _required("unsettled", JSON),
    _required("after", BigInteger),
)

# One row: the time up to which retention has come, which follows the clock but does not leap.
retention = Table("retention", metadata, _key("reached", Double))

sampled = Table(
    "sampled",
    metadata,
    # A digest of its trace and span.
    _key("call"),
    _required("until", BigInteger),
    Index("sampled_by_end", "until"),
    sqlite_with_rowid=False,
)

threads = Table(
    "threads",
    metadata,
    _key("digest"),
    Column("conversation", Text),
    # When retention next asks whether its conversation still has calls.
    _required("check_at", BigInteger),
    Column("followers", Integer),
    Index("threads_by_check", "check_at"),
)

conversations = Table(
    "conversations",
    metadata,
    _key("task"),
    _key("id"),
    _required("partition"),
    _required("idle_at", Double),
    # A hash. Beyond the limit on cases, the conversations with the highest go.
    _required("lot", BigInteger),
    # The first time that a person saw one of the turns which retention has removed.
    Column("opened_at", Double),
    Index("conversations_by_lot", "task", "lot"),
)

cases = Table(
    "cases",
    metadata,
    _key("id"),
    _required("task"),
    _required("partition"),
    _required("conversation"),
    _required("trace_id"),
    _required("span_id"),
    _required("provenance"),
    _required("served_by"),
    _required("prose", Boolean),
    # The first tool that the recorded answer calls, if any.
    _required("tool"),
    # A digest of the expected answer.
    _required("answer"),
    _required("judging", Boolean),
    _required("optimization", Boolean),
    _required("fine_tuning", Boolean),
    _required("occurrences", BigInteger),
    # That of its newest call.
    _required("revision"),
    _required("seen_at", Double),
    Column("opened_at", Double),
    # Whether it was shown or exported while unsealed.
    _required("shown", Boolean),
    Index("cases_by_partition", "task", "partition"),
)

# Cases that were replayed or shown before retention removed them, should they come again.
places = Table(
    "places", metadata, _key("case_id"), _required("partition"), Column("opened_at", Double)
)

# What the application's calls used and cost. See `cases/billing.py`.
billing = Table(
    "billing",
    metadata,
    _key("task"),
    _key("hour", BigInteger),
    *map(_key, ("use", "provider", "model", "response_model", "tier", "reason", "pricing")),
    _key("length", Integer),
    Column("setting", Text, primary_key=True, server_default=""),
    *(
        _required(name, BigInteger)
        for name in ("calls", "input", "cached", "written", "output", "reasoning", "cost")
    ),
    sqlite_with_rowid=False,
)

# Only earlier releases add to it. What they counted is carried over into `billing`.
traffic = Table(
    "traffic",
    metadata,
    _key("task"),
    _key("hour", BigInteger),
    _key("model"),
    _required("calls", BigInteger),
)

labels = Table(
    "labels",
    metadata,
    _key("trace_id"),
    _key("span_id"),
    _key("provenance"),
    _key("author"),
    _required("at", Double),
    _required("correct", Boolean),
    _required("body", LargeBinary),
)

feedback = Table(
    "feedback",
    metadata,
    _key("id"),
    _required("due_at", Double),
    _required("expires_at", Double),
    # The rest is cleared once it is attached. The id stays, so that a resend is known.
    Column("trace_id", Text),
    Column("conversation", Text),
    Column("response", Text),
    Column("body", LargeBinary),
    Index("feedback_by_due", "due_at"),
    _index_where_set("feedback_by_trace", "trace_id"),
    _index_where_set("feedback_by_conversation", "conversation"),
    _index_where_set("feedback_by_response", "response"),
)

outcomes = Table(
    "outcomes",
    metadata,
    _key("kind"),
    _key("subject"),
    _required("value"),
    _required("at", Double),
    # Retention asks whether it has a call once this is as old as a call may be.
    _required("check_at", BigInteger),
    Index("outcomes_by_check", "check_at"),
)

# Replaying

# Calls in flight. Settling one moves it into the sums of `spend`.
reservations = Table(
    "reservations",
    metadata,
    _key("id"),
    _required("day"),
    _required("gate"),
    _required("model"),
    _required("purpose"),
    Column("epoch", BigInteger),
    _required("amount", BigInteger),
    _required("fingerprint"),
    _required("holder"),
    _required("expires_at", Double),
    # What it may cost if the output limit is ignored.
    Column("runaway", BigInteger),
)

spend = Table(
    "spend",
    metadata,
    _key("day"),
    _key("gate"),
    _key("model"),
    _key("purpose"),
    _required("calls", BigInteger),
    _required("cost", BigInteger),
    _required("assumed", BigInteger),
)

completions = Table(
    "completions",
    metadata,
    _key("fingerprint"),
    _required("created_at", Double),
    # A digest of the case's messages, by which erasure finds all that was said about a call.
    _required("asked"),
    _required("body", LargeBinary),
    Index("completions_by_asked", "asked"),
)

# Every call that was sent, as digests, until it is as old as a stored call may be.
own_calls = Table(
    "own_calls",
    metadata,
    _key("id"),
    _required("sent_at", Double),
    _required("ended_at", Double),
    *map(_required, ("asked", "outline", "system", "answer", "response", "usage", "models")),
    _required("media"),
    Column("trace_id", Text),
    Index("own_calls_by_time", "sent_at"),
)

halts = Table(
    "halts",
    metadata,
    _key("endpoint"),
    _required("model"),
    _required("at", Double),
    _required("reason"),
)

# Choosing

replays = Table(
    "replays",
    metadata,
    _key("task"),
    _key("model"),
    _key("case_id"),
    _required("graders"),
    _required("figures", JSON),
    _required("body", LargeBinary),
    Index("replays_by_case", "case_id"),
)

optimizations = Table(
    "optimizations",
    metadata,
    _key("digest"),
    _required("task"),
    _required("at", Double),
    _required("cases", JSON),
    _required("finished", Boolean),
)

plans = Table("plans", metadata, _key("name"), _required("at", Double), _required("found", JSON))

abtests = Table(
    "abtests",
    metadata,
    _key("key"),
    _required("at", Double),
    _required("min_outcomes", BigInteger),
    _required("attempt", Integer),
    _required("early_reads", BigInteger),
    Column("first_early_read_at", Double),
    _required("latest", JSON),
    Column("decided", JSON),
    Column("decided_at", Double),
)

# Calibrating

calibrations = Table(
    "calibrations",
    metadata,
    _serial(),
    _required("task"),
    _required("size", Integer),
    _required("models", JSON),
    _required("at", Double),
)

calibration_items = Table(
    "calibration_items",
    metadata,
    _key("calibration", BigInteger),
    _key("id"),
    _required("case_id"),
    _required("answer"),
    _required("body", LargeBinary),
    Index("calibration_items_by_case", "case_id"),
)

item_labels = Table(
    "item_labels",
    metadata,
    _key("item"),
    _key("author"),
    _required("human", Boolean),
    _required("passes", Boolean),
    _required("at", Double),
)

measurements = Table(
    "measurements",
    metadata,
    _key("calibration", BigInteger),
    _key("judge"),
    _required("attempt", Integer),
    _required("at", Double),
    _required("counted", JSON),
    Column("result", JSON),
)

# Deciding

declarations = Table(
    "declarations",
    metadata,
    _key("digest"),
    _required("at", Double),
    _required("terms", JSON),
    _required("names", JSON),
)

epochs = Table(
    "epochs",
    metadata,
    _serial(),
    _required("declaration"),
    _required("lineage"),
    _required("number", Integer),
    _required("cause"),
    _required("opened_at", Double),
    Column("attempt", Integer),
    Column("trust", JSON),
    Column("revision", Text),
    Column("size", Integer),
    Column("closed_at", Double),
    Column("last_pair_at", Double),
    Column("finding", JSON),
    Column("watch", JSON),
    _required("spent", BigInteger),
    Column("basis", JSON),
    # A `_more` column holds the fields that the previous release would refuse.
    Column("finding_more", JSON),
    # Counts what changes the reading of graded pairs, such as a review.
    Column("amendments", BigInteger, nullable=False, server_default="0"),
    UniqueConstraint("declaration", "number", name="epochs_by_declaration"),
)

pairs = Table(
    "pairs",
    metadata,
    _key("epoch", BigInteger),
    _key("phase"),
    _key("position", Integer),
    _required("conversation"),
    _required("case_id"),
    _required("provenance"),
    _required("drawn_at", Double),
    _required("strikes", JSON),
    Column("graded_at", Double),
    Column("scores", JSON),
    # The call that it was drawn from, and its frozen answers. Erasure clears them.
    Column("trace_id", Text),
    Column("span_id", Text),
    Column("body", LargeBinary),
    # That call itself, since sorting again can change it and retention remove it.
    Column("call", LargeBinary),
    # As in `completions`, whose rows for it are evidence.
    Column("asked", Text),
    Column("scores_more", JSON),
    Column("placing", JSON),
    # Where its answers differ: their key in `completions`, and in `reviews`.
    Column("item", Text),
    Index("pairs_by_item", "item"),
    Index("pairs_by_asked", "asked"),
    UniqueConstraint("conversation", "epoch", name="pairs_by_conversation"),
)

reviews = Table(
    "reviews",
    metadata,
    _key("item"),
    _required("choice"),
    _required("author"),
    _required("at", Double),
)

#: What a person was given to review or label, and who holds it so that nobody else gets it.
showings = Table(
    "showings",
    metadata,
    _key("item"),
    _required("first_at", Double),
    _required("holder"),
    _required("until", Double),
    Column("skipped_at", Double),
)

gates = Table(
    "gates",
    metadata,
    _key("name"),
    _required("verdict"),
    _required("changes", BigInteger),
    Column("changed_at", Double),
    Column("last_run_at", Double),
    Column("declaration", Text),
    Column("hold", Text),
    Column("hold_cause", Text),
    _required("requested", BigInteger),
    _required("served", BigInteger),
    Column("coverage", JSON),
)

verdict_changes = Table(
    "verdict_changes",
    metadata,
    _key("gate"),
    _key("number", BigInteger),
    _required("at", Double),
    _required("previous"),
    _required("declaration"),
    _required("finding", JSON),
    Column("finding_more", JSON),
)

leases = Table(
    "leases",
    metadata,
    _key("gate"),
    _required("holder"),
    _required("fence", BigInteger),
    _required("expires_at", Double),
)
