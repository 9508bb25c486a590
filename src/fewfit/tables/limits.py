"""How large a table may be. Each bound is far above ordinary use and refuses a mistake early."""

MAX_COLUMNS = 100_000
MAX_SPARSE_INDEX = 10_000_000
MAX_CATEGORIES = 100_000
# Of a column's categories, only the commonest get a feature each.
ENCODED_CATEGORIES = 500
