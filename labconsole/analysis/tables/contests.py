from labconsole.analysis.tables.reference import tables as tables
