from labconsole.analysis.tables.scored_rows import tables as tables
