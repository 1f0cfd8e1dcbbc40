//! Rust's shapes of frame: closures, trait objects, drop glue, a realigned stack and a thread.
use std::collections::BTreeMap;
use std::ptr::read_volatile;

fn opaque<T: Copy>(value: T) -> T {
    unsafe { read_volatile(&value) }
}

#[inline(never)]
fn leaf(n: u64) -> u64 {
    opaque(n) + 1
}

#[inline(never)]
fn tail_call(n: u64) -> u64 {
    leaf(leaf(n))
}

#[inline(never)]
fn recurses(n: u64) -> u64 {
    opaque(if n == 0 { tail_call(n) } else { recurses(n - 1) })
}

#[repr(align(64))]
struct Aligned([u64; 8]);

#[inline(never)]
fn realigns(n: u64) -> u64 {
    let aligned = Aligned([n; 8]);
    leaf(opaque(&aligned).0[3]) + n
}

/// Larger than a page, so its prologue probes the stack.
#[inline(never)]
fn large_frame(n: u64) -> u64 {
    let words = [0; 560];
    leaf(opaque(&words)[n as usize]) + n
}

struct Guard(u64);

impl Drop for Guard {
    #[inline(never)]
    fn drop(&mut self) {
        opaque(leaf(self.0));
    }
}

#[inline(never)]
fn through_trait_object(function: &dyn Fn(u64) -> u64) -> u64 {
    let _guard = Box::new(Guard(1));
    opaque(function)(3) + 1
}

#[inline(never)]
fn uses_the_library(n: u64) -> u64 {
    let mut numbers: Vec<u64> = (0..n).rev().collect();
    numbers.sort_by_key(|&number| leaf(number));
    let names: BTreeMap<_, _> = numbers.iter().map(|&at| (at, format!("{at}"))).collect();
    names.len() as u64
}

fn main() {
    let three = opaque(3);
    opaque(recurses(three) + large_frame(three) + uses_the_library(three));
    opaque(through_trait_object(&|n| realigns(n) + three));
    std::thread::spawn(move || opaque(realigns(three))).join().unwrap();
}
