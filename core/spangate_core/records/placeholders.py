"""What redaction leaves in a call, for those who read calls later."""

import re

PLACEHOLDER = re.compile(r"<[A-Z][A-Z0-9_]{0,39}_[0-9a-f]{12}>")
#: An attribute: the placeholders whose value the answer spelled otherwise than the question did.
RESPELLED = "spangate.respelled"
#: Stands before one of those whose spellings differed in letter case alone.
IN_CASE_ONLY = "case:"
