"""A small unrolled network, trained through the projector to reconstruct slices from twelve views."""

import numpy as np
import torch

import voxray as vx

torch.manual_seed(0)
random = np.random.default_rng(0)
device = "cuda" if torch.cuda.is_available() else "cpu"

geometry = vx.Geometry.parallel(angles_deg=np.linspace(0, 180, 12, endpoint=False), shape=47)
grid = vx.Grid(shape=(32, 32))
A = vx.Projector(geometry, grid)


def random_images(count):
    def blob():
        center, radii = random.uniform(-7, 7, 2), random.uniform(2, 8, 2)
        return vx.Ellipsoid((0, *center), (100, *radii), random.uniform(0.2, 0.6))

    images = [vx.voxelize([blob() for _ in range(4)], grid) for _ in range(count)]
    return torch.from_numpy(np.stack(images))[:, None].to(device)


class LearnedDescent(torch.nn.Module):
    """Starts from filtered back-projection. Each step sees the image and the gradient of its misfit to the data."""

    def __init__(self):
        super().__init__()
        self.step_size = 1 / A.norm() ** 2
        self.steps = torch.nn.ModuleList(
            torch.nn.Sequential(
                torch.nn.Conv2d(2, 12, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(12, 1, 3, padding=1)
            )
            for _ in range(3)
        )

    def forward(self, y):
        x = vx.fbp(y, geometry, grid)
        for step in self.steps:
            x = x - step(torch.cat([x, self.step_size * A.T(A(x) - y)], dim=1))
        return x


network = LearnedDescent().to(device)
optimizer = torch.optim.Adam(network.parameters(), lr=5e-3)
for _ in range(80):
    images = random_images(8)
    loss = torch.nn.functional.mse_loss(network(A(images)), images)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

with torch.no_grad():
    images = random_images(32)
    before = (vx.fbp(A(images), geometry, grid) - images).norm() / images.norm()
    after = (network(A(images)) - images).norm() / images.norm()
print(f"error on new images: {before:.1%} with fbp, {after:.1%} with the network")
assert after < 0.7 * before
