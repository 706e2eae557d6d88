"""How much the readers accept. Each limit stands well above real use; docs/input-formats.md lists them."""

MIB = 1 << 20

COLUMNS = 20_000
LINE = 4 * MIB  # characters in one line or one cell
JSON_DEPTH = 32
IN_MEMORY = 512 * MIB  # bytes of an input that must be held whole: standard input, JSON, ARFF
UNPACKED = 1024 * MIB  # bytes of a workbook, or of one Parquet row group
CELLS = 40_000_000  # rows times columns of a table that must be held whole
PARQUET_ROWS = 200_000_000
