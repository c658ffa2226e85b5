from labconsole.analysis.tables.writers import frame_to_csv as frame_to_csv
from labconsole.analysis.tables.writers import to_csv as to_csv
from labconsole.analysis.tables.writers import to_markdown as to_markdown
