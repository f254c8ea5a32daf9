# From the top of a checkout: docker build --file deploy/Dockerfile --tag outlast .

FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock ./
COPY console console
COPY goals goals
COPY orchestrations orchestrations
COPY static static
COPY templates templates
RUN python -m venv /opt/outlast \
    && /opt/outlast/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home --home-dir /data outlast \
    && install --directory --owner outlast --mode 700 /data
COPY --from=build /opt/outlast /opt/outlast
ENV PATH=/opt/outlast/bin:$PATH OUTLAST_DATA_DIR=/data PYTHONUNBUFFERED=1
USER outlast
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["outlast", "serve", "--host", "0.0.0.0"]
