"""The likelihood: a factor for each kind of answer, and their messages to the rows."""
