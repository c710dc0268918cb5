"""Gives each picture its split, domain and class: from its folders, its name or a label table."""
