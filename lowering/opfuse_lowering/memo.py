"""How many answers a function remembers, where each new shape or parameter brings a new one."""

# Twice the executables that are kept. More would keep memory growing long after those are full.
MEMO_SIZE = 2048
