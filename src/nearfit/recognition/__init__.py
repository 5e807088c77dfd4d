"""Classification by rebuilding a row from its labelled neighbours."""
