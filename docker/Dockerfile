# Build from the repository's root: docker build --file docker/Dockerfile --target web .
FROM python:3.11-slim-bookworm AS python
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

FROM python AS wheel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY jobs jobs
COPY rewards rewards
COPY static static
COPY templates templates
COPY webapp webapp
COPY workers workers
RUN pip wheel --no-deps --wheel-dir /wheel .

FROM python AS base
# A new volume takes its owner and mode from the folder that it covers.
RUN useradd --uid 1000 --create-home gradeloop \
 && install --directory --owner gradeloop --group gradeloop --mode 700 /data /models
ENV GRADELOOP_HOME=/data HF_HOME=/models
COPY constraints.txt /install/
COPY --from=wheel /wheel /install/
WORKDIR /home/gradeloop

FROM base AS web
RUN pip install --constraint /install/constraints.txt "$(ls /install/*.whl)[s3]"
USER 1000:1000
EXPOSE 8000
CMD ["gradeloop", "web", "--host", "0.0.0.0", "--port", "8000"]

FROM base AS worker
# For replies' programs, and for Triton, which compiles its kernels' launchers as it runs.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ nodejs && rm -rf /var/lib/apt/lists/*

FROM worker AS cpu-worker
RUN pip install --constraint /install/constraints.txt "$(ls /install/*.whl)[train,s3]"
USER 1000:1000
CMD ["gradeloop", "worker"]

FROM worker AS gpu-worker
# CUDA comes with torch, and the driver from the host.
RUN pip install --constraint /install/constraints.txt "$(ls /install/*.whl)[gpu,s3]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
CMD ["gradeloop", "worker"]
