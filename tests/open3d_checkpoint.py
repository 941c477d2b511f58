"""A small, seeded checkpoint in Open3D-ML's layout, a patch for it, and Open3D-ML's own logits.

Run in Open3D-ML's environment, this file loads the weights there and prints LOGITS afresh.
"""

import numpy as np
import torch

LOGITS = """
-0.609195 0.803733 -0.374435 0.685819 -0.425868 0.640334 -0.454133 0.635245 -0.309720 0.510080
-0.399229 0.466911 -0.334928 0.576745 -0.559447 0.722224 -0.440606 0.584103 -0.382077 0.598535
-0.202095 0.231515 -0.488734 0.511560 -0.400062 0.544801 -0.267611 0.393500 -0.290451 0.448645
-0.315956 0.471809 -0.628100 0.833954 -0.278376 0.464333 -0.381423 0.521636 -0.305816 0.418303
-0.317088 0.420284 -0.322695 0.528290 -0.265015 0.280085 -0.587902 0.723020 -0.404489 0.618626
-0.260140 0.306492 -0.434283 0.623054 -0.225339 0.339047 -0.429611 0.394985 -0.468746 0.634859
-0.431803 0.459608 -0.191640 0.201508 -0.246966 0.389259 -0.386954 0.546522 -0.496349 0.726640
-0.194437 0.319500 -0.288086 0.197449 -0.452943 0.653414 -0.286592 0.448579 -0.390430 0.534819
-0.125795 0.135962 -0.536874 0.591650 -0.220930 0.439594 -0.410836 0.632816 -0.296509 0.520262
-0.251173 0.451259 -0.230295 0.369931 -0.385222 0.408241 -0.298300 0.462963 -0.276749 0.354735
-0.261054 0.368345 -0.436526 0.719529 -0.225826 0.382375 -0.553477 0.743641 -0.445502 0.694072
-0.695139 0.823811 -0.293735 0.538633 -0.398261 0.575793 -0.294064 0.505839 -0.494847 0.784948
-0.315894 0.393220 -0.383569 0.294017 -0.231452 0.408512 -0.441548 0.631412 -0.322184 0.384196
-0.338577 0.637330 -0.432218 0.547705 -0.255201 0.314975 -0.215798 0.411995 -0.249122 0.279107
-0.207965 0.404979 -0.235395 0.428669 -0.300953 0.493881 -0.438629 0.629786 -0.251087 0.443289
-0.386414 0.564369 -0.400031 0.616789 -0.167569 0.231926 -0.250868 0.321589 -0.197205 0.302287

"""


def weights():
    rng, state = np.random.default_rng(0), {}

    def draw(*shape, mean=0.0, spread=0.2):
        return torch.tensor(rng.normal(mean, spread, shape), dtype=torch.float32)

    def linear(name, outputs, shape):
        state[f"{name}.weight"] = draw(*shape, spread=2 / sum(shape) ** 0.5)
        state[f"{name}.bias"] = draw(outputs)

    def norm(name, width):
        for part, mean in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            state[f"{name}.{part}"] = draw(width, mean=mean)
        state[f"{name}.num_batches_tracked"] = torch.tensor(1)

    def unit(name, inputs, outputs, transposed=False):
        sides = (inputs, outputs) if transposed else (outputs, inputs)
        linear(f"{name}.conv", outputs, (*sides, 1, 1))
        norm(f"{name}.batch_norm", outputs)

    linear("fc0", 3, (3, 3))
    norm("bn0", 3)
    for level, inputs in enumerate((3, 32)):
        block = f"encoder.{level}"
        unit(f"{block}.mlp1", inputs, 8)
        for turn, code, pooled in ((1, 10, 8), (2, 8, 16)):
            unit(f"{block}.lse{turn}.mlp", code, 8)
            linear(f"{block}.pool{turn}.score_fn.0", 16, (16, 16))
            unit(f"{block}.pool{turn}.mlp", 16, pooled)
        unit(f"{block}.mlp2", 16, 32)
        unit(f"{block}.shortcut", inputs, 32)
        unit(f"decoder.{level}", 64, 32, transposed=True)
    unit("mlp", 32, 32)
    unit("fc1.0", 32, 64)
    unit("fc1.1", 64, 32)
    linear("fc1.3.conv", 2, (2, 32, 1, 1))
    return state


def patch():
    """Each level's points, neighbours and parents, under Open3D-ML's names."""
    xyz, parts = np.random.default_rng(1).normal(0, 0.5, (80, 3)).astype(np.float32), {}
    for level in range(2):
        apart, kept = np.linalg.norm(xyz[:, None] - xyz, axis=2), len(xyz) // 4
        neighbours = apart.argsort(axis=1)[:, :16]
        parts[f"coords{level}"], parts[f"neighbor_indices{level}"] = xyz, neighbours
        parts[f"sub_idx{level}"] = neighbours[:kept]
        parts[f"interp_idx{level}"] = apart[:, :kept].argmin(axis=1)[:, None]
        xyz = xyz[:kept]
    return parts


if __name__ == "__main__":
    import open3d.ml.torch as ml

    sizes = {"dim_features": 3, "dim_output": [16, 16], "sub_sampling_ratio": [4, 4]}
    network = ml.models.RandLANet(num_layers=2, num_classes=2, **sizes)
    network.device = "cpu"
    network.load_state_dict(weights())
    names, arrays = ("coords", "neighbor_indices", "sub_idx", "interp_idx"), patch()
    batch = {name: [torch.tensor(arrays[f"{name}{n}"])[None] for n in (0, 1)] for name in names}
    logits = network.eval()(batch | {"features": batch["coords"][0]})
    for row in logits.detach().numpy().reshape(-1, 10):
        print(*(f"{value:.6f}" for value in row))
