//! Names the formats that are known but not read, so that a refusal can say what the file is.

const CONVERT: &str = "convert it to CSV, or for bodies to extended XYZ or Gadget-style HDF5";
const UNPACK: &str = "unpack it first, or pack it with gzip";

/// An offset, the bytes found there, the format, and the way out. No text starts like these.
const SIGNATURES: &[(usize, &[u8], &str, &str)] = &[
    (0, b"PK\x03\x04", "a workbook or a zip archive", "unpack it, or save the table as CSV"),
    (0, b"\xd0\xcf\x11\xe0", "an Excel workbook", "save the table as CSV"),
    (0, b"\x1f\x8b", "packed twice with gzip", "unpack it first"),
    (4, b"1AY&SY", "packed with bzip2", UNPACK),
    (0, b"\xfd7zXZ", "packed with xz", UNPACK),
    (0, b"\x28\xb5\x2f\xfd", "packed with Zstandard", UNPACK),
    (0, b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (257, b"ustar\0", "a tar archive", "unpack it first"),
    (257, b"ustar  \0", "a tar archive", "unpack it first"),
    (0, b"\x93NUMPY", "a NumPy array, not text", "read it as .npy"),
    (0, b"\x89HDF\r\n", "HDF5, not text", "save the table as CSV or .npy"),
    (0, b"\0\x01\0\0", "a Gadget snapshot in binary format 1", GADGET),
    (0, b"\0\0\x01\0", "a Gadget snapshot in binary format 1", GADGET),
    (0, b"\x08\0\0\0HEAD", "a Gadget snapshot in binary format 2", GADGET),
    (0, b"\0\0\0\x08HEAD", "a Gadget snapshot in binary format 2", GADGET),
    (0, b"SIMPLE  =", "FITS", CONVERT),
    (0, b"PAR1\x15", "Parquet", "open it as a `Table`, or for bodies convert it to CSV"),
    (0, b"ARROW1\0", "Arrow or Feather", CONVERT),
    (0, b"CDF\x01", "NetCDF", CONVERT),
    (0, b"CDF\x02", "NetCDF", CONVERT),
    (0, b"SQLite format 3\0", "an SQLite database", CONVERT),
    (0, b"MATLAB 5.0 MAT", "a MATLAB file", CONVERT),
    (0, b"MATLAB 7.3 MAT", "a MATLAB file", CONVERT),
    (0, b"\x80\x04\x95", "a Python pickle", CONVERT),
    (0, b"\x80\x05\x95", "a Python pickle", CONVERT),
    (0, b"X\n\0\0\0", "R's RDS", CONVERT),
    (0, b"T\0\0\0CORD", "a DCD trajectory", CONVERT),
    (0, b"\0\0\0TCORD", "a DCD trajectory", CONVERT),
    (0, b"\0\0\x07\xcb", "a GROMACS XTC trajectory", CONVERT),
    (0, b"\0\0\x07\xc9", "a GROMACS TRR trajectory", CONVERT),
    (0, b"\xdf\x65\xdf\x65\xdf\x65\xdf\x65", "HOOMD's GSD", CONVERT),
    (0, b"\x92\x09", "a NEMO snapshot", CONVERT),
    (0, b"\x92\x0b", "a NEMO snapshot", CONVERT),
    (0, b"- of Ulm", "an ASE trajectory", CONVERT),
    (0, b"REBOUND Binary File", "a REBOUND archive", CONVERT),
    (0, b"LammpS RestartT", "a LAMMPS restart file", "convert it with `lmp -restart2data`"),
    (8, b"DUMPATOM", "a binary LAMMPS dump", "dump as text"),
    (8, b"DUMPCUSTOM", "a binary LAMMPS dump", "dump as text"),
    (0, b"\x89PNG", "a PNG picture", "name a file that holds numbers"),
    (0, b"GIF89a", "a GIF picture", "name a file that holds numbers"),
    (0, b"%PDF-", "a PDF document", "save the table as CSV"),
];

const GADGET: &str = "save it as HDF5 (SnapFormat 3) or as CSV";

/// The refusal of `bytes` in a known format that is not text.
pub fn binary(bytes: &[u8]) -> Option<String> {
    let holds = |at: usize, magic| bytes.get(at..).is_some_and(|rest| rest.starts_with(magic));
    let (.., format, way_out) = SIGNATURES.iter().find(|(at, magic, ..)| holds(*at, magic))?;
    Some(format!("the file is {format}, which is not read here; {way_out}"))
}

/// The refusal of a `text` in a known format. The signs are weak, since a title may start in any
/// way, so this is only for a text that has failed as a table.
pub fn text(text: &str) -> Option<String> {
    let top: Vec<&str> = text.trim_start().lines().take(1000).collect();
    let line = |at: usize| top.get(at).map_or("", |line| line.trim());
    let starts = |start: &str| top.iter().any(|line| line.starts_with(start));
    let has = |part: &str| top.iter().any(|line| line.contains(part));
    let numbers =
        |at: usize| line(at).split_whitespace().map_while(|word| word.parse::<f64>().ok()).count();
    let residue =
        line(2).starts_with(char::is_numeric) && numbers(2) == 0 && !line(2).contains([',', ';']);
    let (format, way_out) = match line(0).chars().next()? {
        _ if has("<VTKFile") || starts("# vtk DataFile") => (
            "VTK (.pvd, .vtu or .vtk)",
            "start from a checkpoint, or from a trajectory in .csv, .xyz or .npz",
        ),
        '<' if has("<VOTABLE") => ("a VOTable", CONVERT),
        '<' => ("XML or HTML", CONVERT),
        '{' if has("$$SOE") => ("Horizons' JSON", "ask Horizons for format=text"),
        '{' => ("JSON", CONVERT),
        '[' if line(0)[1..].trim_start().chars().next().is_none_or(|c| "{[".contains(c)) => {
            ("JSON", CONVERT)
        }
        _ if starts("\\begin{tab") => ("LaTeX", CONVERT),
        _ if starts("Byte-by-byte Description") => ("a CDS or MRT table", CONVERT),
        _ if has("_atom_site") => ("CIF", CONVERT),
        _ if starts("ATOM  ") || starts("HETATM") => ("PDB", CONVERT),
        _ if starts("@<TRIPOS>") => ("MOL2", CONVERT),
        _ if line(3).ends_with("V2000") || line(3).ends_with("V3000") => {
            ("a MOL or SDF file", CONVERT)
        }
        _ if [1, 2, 3, 4].map(numbers) == [1, 3, 3, 3]
            && (starts("Direct") || starts("Cartesian")) =>
        {
            ("VASP's POSCAR", CONVERT)
        }
        _ if line(1).parse::<u32>().is_ok() && residue => ("GROMACS' GRO", CONVERT),
        _ => return None,
    };
    Some(format!("the file is {format}, which is not read here; {way_out}"))
}
