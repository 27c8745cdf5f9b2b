apiVersion: v2
name: agent
description: A stand-in for the telemetry agent.
version: 0.1.0
