"""The report's figures. They are drawn without pyplot, so that any thread can make them."""
