"""The sentences that a report states after its answer."""
