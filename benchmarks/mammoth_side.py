"""Mammoth's half of speed.py: its own main.py on one thread, without the tracker that reads the memory in each step."""

import importlib
import runpy
import sys
from unittest.mock import MagicMock, patch

import torch

folder = sys.argv.pop(1)
sys.path[0] = folder
torch.set_num_threads(1)
# Mammoth would download and load CLIP at its start, for datasets that are not used here.
sys.modules["open_clip"] = MagicMock(**{"create_model_and_transforms.return_value": [MagicMock()] * 3})
tracker = importlib.import_module("utils.stats").track_system_stats
with patch.object(torch, "set_num_threads"), patch.object(tracker, "__call__", lambda self: None):  # it asks for two
    runpy.run_path(f"{folder}/main.py", run_name="__main__")
