//! Process information on macOS, which is asked about one process at a time.

use std::{os::unix::fs::MetadataExt, path::Path, ptr};

use libproc::{
    bsd_info::BSDInfo,
    file_info::{ListFDs, PIDFDInfo, PIDFDInfoFlavor, ProcFDType, pidfdinfo},
    kinfo::KinfoProc,
    net_info::{ProcFileInfo, SocketFDInfo, SocketInfoKind, TcpSIState, VInfoStat},
    proc_pid::{kproc_info_raw, listpidinfo, pidinfo},
    processes::{ProcFilter, pids_by_type},
};

use super::{
    facts::{Process, ProcessFacts},
    macos_arguments::StartArguments,
};
use crate::model::Time;

/// The bit of a socket's `insi_vflag` that says that it takes IPv4.
const TAKES_IPV4: u8 = 1;

pub struct Macos;

/// The system's `vnode_fdinfo`, which `libproc` does not declare.
#[repr(C)]
#[derive(Default)]
struct OpenFile {
    descriptor: ProcFileInfo,
    stat: VInfoStat,
    type_and_file_system: [u32; 4],
}

const _: () = assert!(size_of::<OpenFile>() == size_of::<ProcFileInfo>() + size_of::<libc::vnode_info>());

impl PIDFDInfo for OpenFile {
    fn flavor() -> PIDFDInfoFlavor {
        PIDFDInfoFlavor::VNodeInfo
    }
}

/// Unlike `pidinfo`, this also describes root's processes, such as the `login` above a terminal's shell.
fn live_process(pid: u32) -> Option<KinfoProc> {
    let info = kproc_info_raw(i32::try_from(pid).ok().filter(|pid| *pid != 0)?).ok()?;
    (!has_state(&info, libc::SZOMB)).then_some(info)
}

fn has_state(info: &KinfoProc, state: u32) -> bool {
    u32::try_from(info.kp_proc.p_stat) == Ok(state)
}

/// The details of each descriptor of one type that a process has open.
fn descriptors<T: PIDFDInfo>(pid: u32, wanted: ProcFDType) -> Option<Vec<T>> {
    let pid = i32::try_from(pid).ok()?;
    let table_size = pidinfo::<BSDInfo>(pid, 0).ok()?.pbi_nfiles;
    let all = listpidinfo::<ListFDs>(pid, table_size as usize).ok()?;
    let of_type = all.iter().filter(|descriptor| descriptor.proc_fdtype == wanted as u32);
    Some(of_type.filter_map(|descriptor| pidfdinfo(pid, descriptor.proc_fd).ok()).collect())
}

/// This leaves out a file that the process has opened only to hear of its changes, as an editor may.
fn used_files(pid: u32) -> impl Iterator<Item = OpenFile> {
    let files = descriptors::<OpenFile>(pid, ProcFDType::VNode).unwrap_or_default();
    files.into_iter().filter(|file| file.descriptor.fi_openflags & libc::O_EVTONLY.cast_unsigned() == 0)
}

fn listening_port(socket: &SocketFDInfo) -> Option<u16> {
    if !matches!(socket.psi.soi_kind.into(), SocketInfoKind::Tcp) {
        return None;
    }
    // SAFETY: the socket's kind says that this is the member of the union that the system has filled.
    let tcp = unsafe { socket.psi.soi_proto.pri_tcp };
    let is_listening = matches!(tcp.tcpsi_state.into(), TcpSIState::Listen);
    let port = u16::from_be(u16::try_from(tcp.tcpsi_ini.insi_lport).ok()?);
    (is_listening && tcp.tcpsi_ini.insi_vflag & TAKES_IPV4 != 0).then_some(port)
}

fn start_arguments(pid: u32) -> Option<StartArguments> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, i32::try_from(pid).ok()?];
    // SAFETY: `sysconf` only returns a number.
    let mut len = usize::try_from(unsafe { libc::sysconf(libc::_SC_ARG_MAX) }).ok()?;
    // With less room than the strings need, the system would return their end and not their beginning.
    let mut bytes = vec![0_u8; len];
    // SAFETY: `name` has three parts, and the system writes at most `len` bytes, which `bytes` has.
    let result = unsafe { libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut len, ptr::null_mut(), 0) };
    if result == 0 { StartArguments::parse(bytes.get(..len)?) } else { None }
}

impl ProcessFacts for Macos {
    fn all_pids(&self) -> Vec<u32> {
        pids_by_type(ProcFilter::ByUID { uid: rustix::process::geteuid().as_raw() }).unwrap_or_default()
    }

    fn find(&self, pid: u32) -> Option<Process> {
        let info = live_process(pid)?;
        let start = &info.kp_proc.p_un;
        let started = Time::from_millis(start.tv_sec * 1000 + i64::from(start.tv_usec / 1000))?;
        Some(Process { started, start_ticks: None, is_stopped: has_state(&info, libc::SSTOP) })
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        u32::try_from(live_process(pid)?.kp_eproc.e_ppid).ok()
    }

    fn command_line(&self, pid: u32) -> Vec<String> {
        start_arguments(pid).map(|arguments| arguments.command_line).unwrap_or_default()
    }

    fn environment(&self, pid: u32) -> Vec<String> {
        start_arguments(pid).map(|arguments| arguments.environment).unwrap_or_default()
    }

    fn open_files(&self, pid: u32) -> Vec<u64> {
        used_files(pid).map(|file| file.stat.vst_ino).collect()
    }

    fn openers(&self, path: &Path) -> Vec<u32> {
        let Ok(wanted) = path.metadata() else { return Vec::new() };
        let pids = self.all_pids();
        let is_wanted = |file: &OpenFile| file.stat.vst_ino == wanted.ino() && file.stat.vst_dev == wanted.dev() as u32;
        pids.into_iter().filter(|pid| used_files(*pid).any(|file| is_wanted(&file))).collect()
    }

    fn listening_ports(&self, pid: u32) -> Vec<u16> {
        let sockets = descriptors::<SocketFDInfo>(pid, ProcFDType::Socket).unwrap_or_default();
        sockets.iter().filter_map(listening_port).collect()
    }
}
