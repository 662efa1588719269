"""This example trains a PyTorch model with one worker on each GPU.

Run it with: torchrun --nproc-per-node 4 train.py
"""

import sys

import gpuseat
import torch
import torch.distributed as dist

try:
    gpuseat.require_gpus(1, torch.version.cuda)
    seat = gpuseat.take_seat(share=False, bind="cpu")
except gpuseat.Error as error:
    sys.exit(str(error))

device = torch.device("cuda", seat.device)
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(200):
    x = torch.randn(64, 1, device=device)
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(model(x), 3 * x + 1)
    loss.backward()
    optimizer.step()
if loss.item() > 1e-4:
    sys.exit("The model did not learn 3x + 1.")
print(f"ok: rank {dist.get_rank()} on serial {seat.gpus[0].serial}")
dist.destroy_process_group()
