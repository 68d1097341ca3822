//! The names under which LLVM may know a function. An unknown function may do anything, but these may not, so a run that
//! calls one without a model shows nothing.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::is_among;

const STARTS: &str = "str stp mem wcs wmem __ _Zn _Zd _IO_ vec_ posix_ ?? _ZSt";
const MATHS: &str = "acos acosh asin asinh atan atan2 atanh cabs cbrt ceil copysign cos cosh erf exp exp10 exp2 expm1 fabs
    fdim floor fma fmax fmaximum_num fmin fminimum_num fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 log1p
    log2 logb lrint lround modf nan nearbyint nextafter nexttoward pow remainder remquo rint round roundeven scalbln scalbn
    sin sincos sinh sqrt tan tanh tgamma trunc";
const OTHERS: &str = "_Exit _exit abort abs access aligned_alloc atexit atof atoi atol atoll bcmp bcopy bzero calloc chmod
    chown clearerr closedir ctermid execl execle execlp execv execvP execve execvp execvpe exit fclose fdopen feof ferror
    fflush ffs ffsl ffsll fgetc fgetpos fgets fileno flockfile fls flsl flsll fopen fork fputc fputs fread free fseek fseeko
    fsetpos fstat fstatvfs ftell ftello ftrylockfile funlockfile fwrite getc getchar getenv getitimer getlogin_r getpwnam
    gets gettimeofday htonl htons index isascii isdigit labs lchown llabs lstat malloc mkdir mktime ntohl ntohs open opendir
    pclose perror popen pread putc putchar puts pvalloc pwrite qsort read readlink realloc reallocarray reallocf realpath
    remove rename rewind rindex rmdir setbuf setitimer setvbuf stat statvfs system times tmpfile toascii uname ungetc unlink
    unsetenv utime utimes valloc write";

/// Whether it only prints its arguments. LLVM may put one such function for another.
pub fn prints(name: &str) -> bool {
    is_among(name, "printf puts putchar")
}

pub fn is_known_to_llvm(name: &str) -> bool {
    // A search asks at each call of each run.
    static WORDS: LazyLock<[FxHashSet<&str>; 2]> =
        LazyLock::new(|| [MATHS, OTHERS].map(|words| words.split_ascii_whitespace().collect()));
    let [maths, others] = &*WORDS;
    let stem = name.trim_end_matches("_unlocked").trim_end_matches("64");
    STARTS.split(' ').any(|start| name.starts_with(start))
        || ["printf", "scanf"]
            .iter()
            .filter_map(|end| name.strip_suffix(end))
            .any(|start| start.len() < 4 && start.chars().all(|c| "vfsnaid".contains(c)))
        || others.contains(stem)
        || [Some(name), name.strip_suffix('f'), name.strip_suffix('l')]
            .into_iter()
            .flatten()
            .any(|stem| maths.contains(stem))
}
