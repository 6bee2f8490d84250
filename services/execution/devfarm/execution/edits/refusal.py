"""The refusal of a worker's reply."""


class UnusableReplyError(Exception):
    """Each argument goes back to a small model, so it is short and says what to do instead."""


USE_REPLACEMENTS = (
    "To change part of a file, write its path and then:\n"
    "```\n<<<<<<< SEARCH\nthe exact old lines\n=======\nthe new lines\n>>>>>>> REPLACE\n```"
)
