services:
  ccl:
    build: .
    image: ccl-lab
    ports:
      - "8501:8501"
    volumes:
      - ccl-data:/data
    mem_limit: 6g
    stop_grace_period: 60s  # the runs that are training are saved first
    restart: unless-stopped

volumes:
  ccl-data:
    name: ccl-data  # the same volume as with `docker run -v ccl-data:/data`
