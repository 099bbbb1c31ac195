"""The 64-bit hash of an op's name, by which SameDiff files identify a declarable op."""

from functools import cache

_MASK = 2**64 - 1
_MULTIPLIER = 7664345821815920749


@cache
def _byte_table() -> list[int]:
    table, state = [], 0x544B2FBACAAF1684
    for _ in range(256):
        for _ in range(31):
            state ^= state >> 7
            state ^= (state << 11) & _MASK
            state ^= state >> 10
        table.append(state)
    return table


def name_hash(name: str) -> int:
    """ND4J's hash of `name`, as a signed integer."""
    table, state = _byte_table(), 0xBB40E64DA205B064
    for byte in name.encode():
        state = (state * _MULTIPLIER & _MASK) ^ table[byte]
        state = (state * _MULTIPLIER & _MASK) ^ table[0]
    return state - 2**64 if state >= 2**63 else state
