image: example.com/agent:0.1.0
