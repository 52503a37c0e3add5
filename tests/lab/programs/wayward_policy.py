"""Ranks jobs by the reverse of their priority, until told to misbehave as the first argument says.

The second argument is a file whose existence tells it to, and the rest are devices.
"""

import math
import os
import queue
import sys
import time

import grpc
from policy_pb2 import Answer, Placement
from policy_pb2_grpc import PoliciesStub

fault, trigger, *devices = sys.argv[1:]
answers = queue.SimpleQueue()
hello = Answer.Hello(name="wayward", devices=[device.encode() for device in devices])
answers.put(Answer() if fault == "rude" else Answer(hello=hello))
print("this must not reach the simulator's output", flush=True)
with grpc.insecure_channel("unix:" + os.environ["WEIR_SOCKET"]) as channel:
    for snapshot in PoliciesStub(channel).Serve(iter(answers.get, None)):
        answer = Answer(placements=[Placement(rank=-job.priority) for job in snapshot.jobs])
        match fault if os.path.exists(trigger) else None:
            case "slow":
                time.sleep(3600)
            case "crash":
                os._exit(1)
            case "short":
                del answer.placements[0]
            case "nan":
                answer.placements[0].rank = math.nan
            case "weightless":
                answer.placements[0].weight = 0
        answers.put(answer)
