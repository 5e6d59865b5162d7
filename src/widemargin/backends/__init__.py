"""Where rows are held and kernel values computed. `choice` picks one for each fit."""
