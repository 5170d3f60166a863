"""The names that --model and --set may use even if the file does not import them."""

# ruff: noqa: F401
from argparse import Namespace

import torch
import torchvision
from torch import nn, optim
