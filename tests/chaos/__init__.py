"""The fault campaign. docs/fault-campaign.md gives its method."""
