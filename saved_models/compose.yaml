# docker compose -f saved_models/compose.yaml up
# Serves every model in models.config. For one export anywhere, use the command that exporting prints.
services:
  serving:
    image: tensorflow/serving:${TF_SERVING_TAG:-latest}
    command:
      - --model_config_file=/models/models.config
      - --model_config_file_poll_wait_seconds=10
      - --enable_batching=true
      - --batching_parameters_file=/models/batching.config
    # TF Serving has no authentication, so only this machine may connect.
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - .:/models:ro
