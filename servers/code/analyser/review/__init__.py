"""From files to findings: gathering sources, following each, and reporting one finding for each leak."""
