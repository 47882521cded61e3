# The service for light and exported models. docs/deploying.md shows how to run it.
FROM python:3.11-slim

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source/slim

USER 65534:65534
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "/source/slim/health_check.py"]
# Mount the model at /model. On this address, the service starts only with a key or with --no_key.
ENTRYPOINT ["offspan", "serve", "/model", "--host", "0.0.0.0"]
