"""From a graph to vector code on every allowed core. Nothing here knows a function's name."""
