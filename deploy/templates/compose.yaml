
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
    image: ${IMAGE:-crossview}«build»
    user: root
    network_mode: none
    healthcheck: {disable: true}
    entrypoint:
      - sh
      - -euc
      - |
        give() { install --owner crossview --mode 400 "$$1" "/give/$$2"; }«simulate»
        crossview keys /site/site.toml --out /keys >/dev/null
        give /keys/coordinator.pem coordinator/key.pem
        give /keys/reader.pem coordinator/reader.pem
        give /keys/map.token coordinator/map.token
        while [ $$# -gt 0 ]; do
          give "/keys/camera-$$1.pem" "$$2/key.pem"«distribute_video»
          shift 2
        done
        echo "The map will be at http://127.0.0.1:${MAP_PORT:-7480}/#token=$$(cat /keys/map.token)"
      - prepare
    command: «cameras»
    volumes:
      - «site»
      - keys:/keys
      - coordinator-own:/give/coordinator«key_mounts»

  coordinator:
    <<: *daemon
    command: «coordinator»
    networks: [site, map]
    ports: ["127.0.0.1:${MAP_PORT:-7480}:7480"]
    volumes:
      - «coordinator_site»
      - coordinator-own:/etc/crossview:ro
      - coordinator-state:/var/lib/crossview«floor_plan»
«nodes»
networks:
  site: {internal: true}
  map: {}«external_network»

volumes:
  keys: {}
  coordinator-own: {}
  coordinator-state: {}«volumes»
