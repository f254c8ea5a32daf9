"""Every limit on what callers send and authors write."""

KIB = 1024
MIB = 1024 * KIB

BODY_BYTES = MIB
UPLOAD_BYTES = 25 * MIB
UPLOAD_FILES = 100
PROVIDER_MAIL_BYTES = 64 * MIB  # a provider's largest mail, of about 40 MB, encoded once more
JSON_DEPTH = 64
VALUE_BYTES = 256 * KIB  # an inline artifact, a step's output, an event's payload
KEY_CHARS = 256  # idempotency keys, case keys, event ids, and the ids that authors choose
LINE_CHARS = 2_000  # a subject, an author
REFERENCE_CHARS = 4_096  # an artifact's path or digest
REASON_CHARS = 10_000
MARKDOWN_CHARS = 50_000  # of a reply, which is rendered whenever it is shown
FOLLOWING_UPDATES = 20  # that go with one reply

NODES = 500  # also the steps of a workflow
EDGES = 2_000
CLOCKS = 20
RUNGS = 20
EXPRESSION_CHARS = 2_000
EXPRESSION_LOOP_DEPTH = 4
EXPRESSION_WORK_BYTES = 128 * MIB
SCHEMA_WORK = 50_000_000  # to check one value
SCHEMA_PATTERN_STATES = 200_000

BATCH_EVENTS = 200
BATCH_BYTES = 256 * KIB
IN_COPY = 50  # addresses of one case
TAGS = 100  # of one case
TAG_CHARS = 100
RECENT_MESSAGES = 20
SUMMARY_BYTES = 16 * KIB
FIELDS_BYTES = 256 * KIB
REHEARSAL_EVENTS = 100_000
REHEARSAL_BYTES = 64 * MIB  # of its messages and large values
REHEARSAL_CPU_S = 60
TRY_MOVES = 25  # steps done, approvals passed and long chains continued in one try
LIVE_BACKTEST_USD = 10_000
BACKTEST_GOALS = 10_000
BACKTEST_EVENTS = 5_000  # recorded for one goal or case; its replay may take twice as many
BACKTEST_BYTES = 16 * MIB  # of its messages and large values

# Times and their sums stay inside a 64-bit column, a JavaScript number and Python's datetime.
DURATION_MS = 100 * 366 * 86_400_000
TIME_MS = 200_000_000_000_000
COUNT = 2**53 - 1
COST_USD = 10**9

ITEMS = 10_000  # of one `for_each`
PARALLEL_ITEMS = 1_000
CHILD_DEPTH = 16
CUSTOMER_BYTES = 32 * KIB  # a customer's fields, and their notes
REDACTED_WITH = 100  # texts that are named in one redaction
