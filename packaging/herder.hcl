# One machine that is both server and node, and answers only on loopback.
# Before you open it to a network, remove the advertise block and read
# /usr/share/doc/herder/docs/production.md.

data_dir  = "/var/lib/herder"
bind_addr = "127.0.0.1"

advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}

server {
  enabled          = true
  bootstrap_expect = 1
}

client {
  enabled = true
}

# raw_exec runs tasks as root with no isolation, so it is off.
# plugin "raw_exec" { config { enabled = true } }
