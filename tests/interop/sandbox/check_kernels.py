"""Boots Debian's kernels under qemu, and runs the sandbox's tests there as an ordinary user: plainly, with user
namespaces off, and in Docker with its default profiles. The guest has no network, and sees this machine's files read-only.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import output

FOLDER, ARCHIVE, TESTS = (Path(os.environ[name]) for name in ["KERNELS", "TOOLBAY_ARCHIVE", "TESTS"])
WORKSPACE = Path(__file__).resolve().parents[3]
VERSIONS = os.environ.get("KERNEL_VERSIONS", "6.1 6.12").split()
SYSTEMS = os.environ.get("KERNEL_SYSTEMS", "plain no-namespaces docker")
ALL = "sandbox::names sandbox::broker sandbox::programs sandbox::allow no_proxy_variable machines_own_proxy"
SUBJECTS = os.environ.get("KERNEL_TESTS", ALL)
# The first needs a fixture of the debug build. The second only fills the log, which takes minutes here.
SKIPPED = "--skip with_no_sandbox --skip the_log_has"
MODULES = ["virtio_pci", "9pnet_virtio", "9p"]

INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 machine /new
exec /busybox switch_root /new /bin/sh {script}
"""

GUEST = """export PATH=/usr/bin:/usr/sbin:/bin:/sbin:{folder}/docker/usr/bin:{folder}/docker/usr/sbin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
ln -s /proc/self/fd /dev/fd; ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
mkdir /dev/pts /dev/shm; mount -t devpts -o ptmxmode=666 pts /dev/pts
for place in /dev/shm /tmp /run /var/lib; do mount -t tmpfs tmp $place; done
mount -t cgroup2 groups /sys/fs/cgroup; mount -t securityfs security /sys/kernel/security
busybox ip link set lo up
variables="REAL_SYSTEM=1 TOOLBAY_ARCHIVE={archive} HOME=/tmp PATH=/usr/bin:/bin"
both='{archive}/bin/toolbay doctor; {tests} --test-threads 2 {subjects}'
as_a_user() {{ setpriv --reuid 1000 --regid 1000 --clear-groups env -i $variables sh -c "$both"; }}
for system in {systems}; do
    case $system in
    plain) as_a_user ;;
    no-namespaces)
        echo 0 > /proc/sys/user/max_user_namespaces; as_a_user; code=$?
        echo 9999 > /proc/sys/user/max_user_namespaces; (exit $code) ;;
    docker)
        mkdir -p /tmp/image/tmp; chmod 1777 /tmp/image/tmp; cp -P /bin /lib /lib64 /sbin /tmp/image
        mount -t tmpfs tmp /etc/docker
        dockerd --iptables=false --bridge=none --storage-driver=vfs > /tmp/dockerd 2>&1 &
        for _ in $(seq 120); do docker info > /dev/null 2>&1 && break; sleep 1; done
        docker info --format '{{{{.ServerVersion}}}} {{{{.SecurityOptions}}}}' || tail /tmp/dockerd
        tar -C /tmp/image -c . | docker import - empty
        docker run --network none --user 1000:1000 $(for it in {mounts}; do echo -v $it:$it:ro; done) \\
            empty env -i $variables sh -c "$both" ;;
    esac
    echo "ENDED $system $?"
done
busybox poweroff -f
"""


def unpacked(name, *packages):
    """Debian's packages in a folder of their own, as installing a kernel or Docker would change this machine."""
    folder = FOLDER / name
    if not folder.exists():
        draft = FOLDER / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        output("apt-get", "download", *packages, cwd=draft)
        for package in draft.glob("*.deb"):
            output("dpkg-deb", "--extract", package, draft)
            package.unlink()
        draft.rename(folder)
    return folder


def kernel_of(version):
    pattern = rf"^linux-image-{re.escape(version)}\.[0-9]+[-+][a-z0-9]+-amd64(?= )"
    names = re.findall(pattern, output("apt-cache", "search", "--names-only", "^linux-image-"), re.MULTILINE)
    newest = max(names, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    return unpacked(version, newest)


def first_files(kernel, script):
    """What the kernel needs to mount this machine's files, as an archive."""
    base = next(folder for folder in [kernel, kernel / "usr"] if (folder / "lib/modules").exists())
    release = next((base / "lib/modules").iterdir()).name
    output("depmod", "--basedir", base, release)
    needed = output("modprobe", "--dirname", base, "--set-version", release, "--show-depends", "--all", *MODULES)
    folder = FOLDER / "first"
    shutil.rmtree(folder, ignore_errors=True)
    for name in ["modules", "new"]:
        (folder / name).mkdir(parents=True)
    for number, module in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", needed, re.MULTILINE))):
        content = subprocess.run(["xz", "-dcf", module], capture_output=True, check=True).stdout
        (folder / f"modules/{number:02}.ko").write_bytes(content)
    shutil.copy(shutil.which("busybox"), folder)
    (folder / "init").write_text(INIT.format(script=script))
    (folder / "init").chmod(0o755)
    output("sh", "-c", "find . | busybox cpio -o -H newc > ../first.cpio", cwd=folder)
    return FOLDER / "first.cpio"


unpacked("docker", "docker.io", "containerd", "runc")
Path("/etc/docker").mkdir(exist_ok=True)
mounts = " ".join(map(str, dict.fromkeys(["/usr", "/etc/alternatives", "/etc/passwd", WORKSPACE, ARCHIVE, TESTS])))
guest = FOLDER / "guest.sh"
words = {"folder": FOLDER, "archive": ARCHIVE, "tests": TESTS, "mounts": mounts, "systems": SYSTEMS}
guest.write_text(GUEST.format(subjects=f"{SUBJECTS} {SKIPPED}", **words))

failed = []
for version in VERSIONS:
    kernel = kernel_of(version)
    # Inside another virtual machine, KVM may hang.
    qemu = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64"]
    qemu += ["-smp", "2", "-m", "3G", "-nic", "none", "-nographic", "-no-reboot"]
    qemu += ["-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", first_files(kernel, guest)]
    qemu += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
    qemu += ["-virtfs", "local,path=/,mount_tag=machine,security_model=none,readonly=on,multidevs=remap"]
    said = ""
    with subprocess.Popen(qemu, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace") as running:
        for line in running.stdout:
            print(f"{version}: {line.rstrip()}", flush=True)
            said += line
    failed += [f"{version} {system}" for system in SYSTEMS.split() if f"ENDED {system} 0" not in said]
    if " 0 passed" in said or ("docker" in SYSTEMS and "name=seccomp" not in said):
        failed.append(f"{version}, where no test ran or Docker had no profile")
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
