"""A weir policy: the job with the shortest bursts runs first. policy.proto lists the fields."""

import math
import os
import queue
import sys

import grpc
from policy_pb2 import Answer, Job, Placement
from policy_pb2_grpc import PoliciesStub


def place(job: Job) -> Placement:
    if job.greedy:  # It never pauses, so it shares what the others leave.
        return Placement(rank=-math.inf)
    return Placement(rank=-max(job.median_burst, job.burst_served))


answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
answers.put(Answer(hello=Answer.Hello(name="shortest-first")))
socket = os.environ.get("WEIR_SOCKET") or "/run/weir/weir.sock"
with grpc.insecure_channel(f"unix:{socket}") as channel:
    try:
        for snapshot in PoliciesStub(channel).Serve(iter(answers.get, None)):
            answers.put(Answer(placements=[place(job) for job in snapshot.jobs]))
    except grpc.RpcError as error:
        sys.exit(f"weir: {error.details()}")
