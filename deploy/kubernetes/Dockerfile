# An image for drivers and executors. From the root of the repository, with the wheel in dist/:
#   docker build -f deploy/kubernetes/Dockerfile --build-arg PYTHON=3.13 -t REGISTRY/vonk .
# In client mode PYTHON must be the driver's version.
ARG PYTHON=3.13

FROM python:${PYTHON}-slim
RUN --mount=source=dist,target=/dist \
    apt-get update && apt-get install -y --no-install-recommends tini && \
    rm -rf /var/lib/apt/lists/* && \
    pip install --no-cache-dir /dist/vonk-*.whl && \
    useradd --uid 185 --create-home vonk
USER 185
WORKDIR /home/vonk
# Pods give only arguments, which start with the vonk command. tini passes signals on to it.
ENTRYPOINT ["tini", "--"]
