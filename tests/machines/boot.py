"""Plays the cloud and systemd for a throwaway machine."""

STATE = "/var/lib/gpufleet/startup"
H100 = {"gpuName": "H100", "gpuCount": 2, "gpuVendor": "NVIDIA", "gpuComputeCapability": "9.0"}
V100 = {**H100, "gpuName": "V100", "gpuComputeCapability": "7.0"}
MI300X = {"gpuName": "MI300X", "gpuCount": 2, "gpuVendor": "AMD"}
UBUNTU = 'ID=ubuntu\nVERSION_ID="24.04"\nVERSION_CODENAME=noble\n'
DEBIAN = 'ID=debian\nVERSION_ID="12"\nVERSION_CODENAME=bookworm\n'

# Would leave /pwned behind, were any of it run.
HOSTILE = "a'b\"c $(touch /pwned) `touch /pwned` ; touch /pwned # \\ %s {{x}} * é: "


def volume(name="models", mount_path="/models", **more):
    return {"name": name, "format": "ext4", "mount_path": mount_path, **more}


class Machine:
    def __init__(self, box, render):
        self.box = box
        self.render = render
        box.write("/standins/manual", "")
        box.write("/etc/os-release", UBUNTU)

    def launch(self, plan, **options):
        self.user_data = self.render(plan, **options)
        return self.boot()

    def boot(self):
        """Delivers the user data, as some clouds do at every boot, and runs the unit to its end."""
        self.box.run("sh", input=self.user_data)
        return self.run_unit()

    def run_unit(self, name="gpufleet-startup"):
        """Returns the status line."""
        result = self.box.run('$(sed -n "s/^ExecStart=//p" "/etc/systemd/system/$1.service")', name,
                              check=False)
        status = self.box.read(f"{STATE}/status").strip()
        assert result.stderr == b""
        assert (result.returncode != 0) == status.startswith("retrying"), "systemd must retry"
        return status

    def add_disk(self, name, size="16M"):
        self.box.run('truncate -s "$2" "/dev/$1"', name, size)

    def tag(self, device, name):
        found = self.box.run('blkid -p -o value -s "$2" "$1"', device, name, check=False)
        return found.stdout.decode().strip()

    @property
    def packages(self):
        return (self.box.read("/standins/packages") or "").split()

    @property
    def failure(self):
        return self.box.read(f"{STATE}/failure")
