from labconsole.analysis.tables.means import tables as tables
from labconsole.analysis.tables.table import with_source as with_source
