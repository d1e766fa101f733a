"""The machine's firewall, with real iptables and real packets, all inside the throwaway machine."""

import json

# Beside the machine: the outside, a private network, and a container whose port 80 is published
# as 8080 and 8081, the way Docker does it.
NETWORK = """
link() {
  ip netns add $1
  ip link add name $2 type veth peer name wire netns $1
  ip addr add $3.1/24 dev $2
  ip link set $2 up
  ip -n $1 addr add $3.2/24 dev wire
  ip -n $1 link set wire up
  ip -n $1 route add default via $3.1
}
link outside eth0 192.0.2
link private eth1 198.51.100
link container docker0 172.17.0
ip -n outside addr add 192.0.2.3/24 dev wire
ip -n outside addr add 192.0.2.4/24 dev wire
ip addr add 2001:db8::1/64 dev eth0 nodad
ip -n outside addr add 2001:db8::2/64 dev wire nodad
mkdir /run/proc
unshare -m sh -c '/bin/mount -t proc proc /run/proc; echo 1 >/run/proc/sys/net/ipv4/ip_forward'
iptables -t nat -A PREROUTING -p tcp --dport 8080:8081 -j DNAT --to 172.17.0.2:80
"""

# Nothing listens, so a port that lets packets through refuses at once, and any other stays silent.
PROBE = """
import json, select, socket, sys, time
probes = {}
for source, target, port in json.loads(sys.argv[1]):
    probe = socket.socket(socket.AF_INET6 if ":" in source else socket.AF_INET)
    probe.bind((source, 0))
    probe.setblocking(False)
    probe.connect_ex((target, port))
    probes[probe] = [source, target, port]
deadline = time.monotonic() + 20
while len(select.select([], list(probes), [], 0)[1]) < int(sys.argv[2]):
    assert time.monotonic() < deadline
    time.sleep(0.02)
time.sleep(0.1)
print(json.dumps([probes[probe] for probe in select.select([], list(probes), [], 0)[1]]))
"""


def assert_reach(box, network, reached, blocked=()):
    enter = f"nsenter --net=/run/netns/{network}" if network else ""
    found = box.run(f'{enter} /usr/bin/python3 -c "$@"', PROBE, json.dumps([*blocked, *reached]),
                    len(reached))
    assert json.loads(found.stdout) == reached


def test_only_what_the_plan_opens_can_be_reached(machine, box):
    box.run(NETWORK + "iptables -P INPUT DROP; iptables -A INPUT ! -i eth0 -j ACCEPT\n"
            "iptables -A INPUT -m conntrack --ctstate ESTABLISHED -j ACCEPT")
    plan = {"ingress": [["tcp", 22, 22, "0.0.0.0/0"], ["tcp", 8080, 8080, "0.0.0.0/0"],
                        ["tcp", 9000, 9010, "192.0.2.3/32"], ["udp", 80, 80, "0.0.0.0/0"],
                        ["tcp", 443, 443, "::/0"]]}
    assert machine.launch(plan, enforce_ingress=True, private_ranges="192.0.2.4/32",
                          private_interfaces="eth1") == "done", machine.failure
    # After a reboot the rules come from a unit of their own.
    box.run("iptables -t mangle -F; ip6tables -t mangle -F")
    machine.run_unit("gpufleet-ingress")

    def from_outside(host, *ports):
        return [[f"192.0.2.{host}", "192.0.2.1", port] for port in ports]

    assert_reach(
        box, "outside",
        reached=[*from_outside(2, 22, 8080), *from_outside(3, 9000, 9010),
                 *from_outside(4, 5000, 8081), ["2001:db8::2", "2001:db8::1", 443]],
        blocked=[*from_outside(2, 80, 443, 8081, 9000), *from_outside(3, 9011),
                 ["2001:db8::2", "2001:db8::1", 22]])
    assert_reach(box, "private", [["198.51.100.2", "198.51.100.1", 5000]])
    assert_reach(box, "container", [["172.17.0.2", "172.17.0.1", 5000],
                                    ["172.17.0.2", "192.0.2.2", 5000]])
    assert_reach(box, None, [["192.0.2.1", "192.0.2.2", 5000]])


def test_an_images_own_rules_give_way_to_the_clouds(machine, box):
    box.run(NETWORK + "iptables -A INPUT -j DROP")
    assert machine.launch({}, unblock=True) == "done", machine.failure
    assert_reach(box, "outside", [["192.0.2.2", "192.0.2.1", 5000]])
