"""Each framework's spelling of the catalogue's functions, an operator to a line.

A line spells exactly the catalogue's function, whatever the framework's defaults. The entry point `composed`
holds what users write where the framework has the parts but not the whole. A table's namesakes are the
entry points whose defaults would lead a porter astray.
"""

from ogive.backends.backend import Backend
from ogive.backends.tables import jax, mindspore, ogive, onnxruntime, scipy, tensorflow, torch

BACKENDS: dict[str, Backend] = {
    module.BACKEND.name: module.BACKEND
    for module in (ogive, mindspore, torch, jax, onnxruntime, scipy, tensorflow)
}
