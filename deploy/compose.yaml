# A simulated site. `docker compose up` starts it, and fault.sh injects faults. See docs/guides/compose.md.
# Generated from templates/compose.yaml; a test fails if the two differ.

x-daemon: &daemon
  image: ${IMAGE:-crossview}
  restart: unless-stopped
  depends_on: {prepare: {condition: service_completed_successfully}}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Makes what is missing at each start, and gives each daemon its own share.
  prepare:
    image: ${IMAGE:-crossview}
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: [BASE_IMAGE, RUST_IMAGE]
    user: root
    network_mode: none
    healthcheck: {disable: true}
    entrypoint:
      - sh
      - -euc
      - |
        give() { install --owner crossview --mode 400 "$$1" "/give/$$2"; }
        if [ ! -e /site/site.toml ]; then
          crossview simulate ${SCENE:-plaza} --cameras 6 --out /keys/scene
          cp /keys/scene/site.toml /site
        fi
        crossview keys /site/site.toml --out /keys >/dev/null
        give /keys/coordinator.pem coordinator/key.pem
        give /keys/reader.pem coordinator/reader.pem
        give /keys/map.token coordinator/map.token
        while [ $$# -gt 0 ]; do
          give "/keys/camera-$$1.pem" "$$2/key.pem"
          give "/keys/scene/$$1.mp4" "$$2/video.mp4"
          shift 2
        done
        echo "The map will be at http://127.0.0.1:${MAP_PORT:-7480}/#token=$$(cat /keys/map.token)"
      - prepare
    command: ["cam1","camera-cam1","cam2","camera-cam2","cam3","camera-cam3","cam4","camera-cam4","cam5","camera-cam5","cam6","camera-cam6"]
    volumes:
      - site:/site
      - keys:/keys
      - coordinator-own:/give/coordinator
      - camera-cam1-own:/give/camera-cam1
      - camera-cam2-own:/give/camera-cam2
      - camera-cam3-own:/give/camera-cam3
      - camera-cam4-own:/give/camera-cam4
      - camera-cam5-own:/give/camera-cam5
      - camera-cam6-own:/give/camera-cam6

  coordinator:
    <<: *daemon
    command: coordinator --site=/site/site.toml --keys=/etc/crossview/key.pem --state=. --out=tracks --http=0.0.0.0:7480 --http-token-file=/etc/crossview/map.token
    networks: [site, map]
    ports: ["127.0.0.1:${MAP_PORT:-7480}:7480"]
    volumes:
      - site:/site:ro
      - coordinator-own:/etc/crossview:ro
      - coordinator-state:/var/lib/crossview

  camera-cam1:
    <<: *daemon
    command: ["node","--coordinator=coordinator","--listen=0.0.0.0:7400","--keys=/etc/crossview/key.pem","--state=.","--camera=cam1","--source=/etc/crossview/video.mp4","--play-from=0","--loop"]
    networks: [site]
    volumes:
      - camera-cam1-own:/etc/crossview:ro
      - camera-cam1-state:/var/lib/crossview

  camera-cam2:
    <<: *daemon
    command: ["node","--coordinator=coordinator","--listen=0.0.0.0:7400","--keys=/etc/crossview/key.pem","--state=.","--camera=cam2","--source=/etc/crossview/video.mp4","--play-from=0","--loop"]
    networks: [site]
    volumes:
      - camera-cam2-own:/etc/crossview:ro
      - camera-cam2-state:/var/lib/crossview

  camera-cam3:
    <<: *daemon
    command: ["node","--coordinator=coordinator","--listen=0.0.0.0:7400","--keys=/etc/crossview/key.pem","--state=.","--camera=cam3","--source=/etc/crossview/video.mp4","--play-from=0","--loop"]
    networks: [site]
    volumes:
      - camera-cam3-own:/etc/crossview:ro
      - camera-cam3-state:/var/lib/crossview

  camera-cam4:
    <<: *daemon
    command: ["node","--coordinator=coordinator","--listen=0.0.0.0:7400","--keys=/etc/crossview/key.pem","--state=.","--camera=cam4","--source=/etc/crossview/video.mp4","--play-from=0","--loop"]
    networks: [site]
    volumes:
      - camera-cam4-own:/etc/crossview:ro
      - camera-cam4-state:/var/lib/crossview

  camera-cam5:
    <<: *daemon
    command: ["node","--coordinator=coordinator","--listen=0.0.0.0:7400","--keys=/etc/crossview/key.pem","--state=.","--camera=cam5","--source=/etc/crossview/video.mp4","--play-from=0","--loop"]
    networks: [site]
    volumes:
      - camera-cam5-own:/etc/crossview:ro
      - camera-cam5-state:/var/lib/crossview

  camera-cam6:
    <<: *daemon
    command: ["node","--coordinator=coordinator","--listen=0.0.0.0:7400","--keys=/etc/crossview/key.pem","--state=.","--camera=cam6","--source=/etc/crossview/video.mp4","--play-from=0","--loop"]
    networks: [site]
    volumes:
      - camera-cam6-own:/etc/crossview:ro
      - camera-cam6-state:/var/lib/crossview

networks:
  site: {internal: true}
  map: {}

volumes:
  keys: {}
  coordinator-own: {}
  coordinator-state: {}
  site: {}
  camera-cam1-own: {}
  camera-cam1-state: {}
  camera-cam2-own: {}
  camera-cam2-state: {}
  camera-cam3-own: {}
  camera-cam3-state: {}
  camera-cam4-own: {}
  camera-cam4-state: {}
  camera-cam5-own: {}
  camera-cam5-state: {}
  camera-cam6-own: {}
  camera-cam6-state: {}
