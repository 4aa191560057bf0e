# Serves what `tfcount export --output=models/counter` wrote. From the folder that holds models/:
#   docker compose --project-directory . --file examples/serving/compose.yaml up
# Put MODEL=captioner in front to serve models/captioner.
services:
  serving:
    image: tensorflow/serving:2.18.0
    environment:
      MODEL_NAME: ${MODEL:-counter}
      NVIDIA_TF32_OVERRIDE: 0 # On a GPU, this keeps float32 exact.
    command:
      - --rest_api_timeout_in_ms=600000 # A crowded photograph can take longer than the default 30 s.
      - --enable_batching
      - --batching_parameters_file=/models/${MODEL:-counter}/batching.config
      # An export with --xla needs this. On a GPU, take the image 2.18.0-gpu and --xla_gpu_compilation_enabled=true.
      - --xla_cpu_compilation_enabled=true
    volumes:
      - ./models:/models:ro
    ports:
      - 127.0.0.1:8500:8500 # gRPC
      - 127.0.0.1:8501:8501 # REST
