"""What a run is asked to do: its settings, the presets, and building what they describe."""
