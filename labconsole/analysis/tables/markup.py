from labconsole.analysis.tables.writers import to_html as to_html
