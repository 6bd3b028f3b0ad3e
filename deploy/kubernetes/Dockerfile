# An image for drivers and executors. From the root of the repository:
#   docker build -f deploy/kubernetes/Dockerfile --build-arg PYTHON=3.13 -t REGISTRY/vonk .
# In client mode PYTHON must be the driver's version.
ARG PYTHON=3.13

FROM python:${PYTHON}-slim-bookworm AS build
COPY . /source
RUN /source/tools/need build && pip wheel --no-cache-dir --wheel-dir /wheels /source

FROM python:${PYTHON}-slim-bookworm
RUN --mount=from=build,source=/source/tools,target=/tools \
    --mount=from=build,source=/wheels,target=/wheels \
    /tools/need image && rm -rf /var/lib/apt/lists/* && \
    pip install --no-cache-dir --no-index /wheels/*.whl && \
    useradd --uid 185 --create-home vonk
USER 185
WORKDIR /home/vonk
# Pods give only arguments, which start with the vonk command. tini passes signals on to it.
ENTRYPOINT ["tini", "--"]
