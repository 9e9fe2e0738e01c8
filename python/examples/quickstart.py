import numpy as np

import hopfeed

rng = np.random.default_rng(0)
edges, feat = rng.integers(10_000, size=(2, 200_000)), rng.random((10_000, 64), np.float32)
hopfeed.save("demo", edges, node_data={"feat": feat}, splits={"train": range(4096)}, overwrite=True)

with hopfeed.open("demo") as client:  # or hopfeed.connect("http://host:7070")
    loader = hopfeed.Loader(client, split="train", fanouts=[15, 10], batch_size=1024, shuffle=True, features=["feat"])
    for batch in loader:
        print(len(batch.seeds), batch.features["feat"].shape, [len(block.indices) for block in batch.blocks])
