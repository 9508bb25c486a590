"""How large a table may be. Each bound is far above ordinary use and refuses a mistake early."""

MAX_COLUMNS = 100_000
# Of a table made from records with many different keys, nearly all of them gaps.
MAX_SPARSE_CELLS = 100_000_000
MAX_SPARSE_INDEX = 10_000_000
MAX_CATEGORIES = 100_000
# Of a column's categories, only the commonest get a feature each.
ENCODED_CATEGORIES = 500

# The size of the parts in which a file is streamed.
PART_CELLS, PART_LINES, PART_BYTES = 1 << 20, 10_000, 1 << 22
