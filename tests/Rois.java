import ij.gui.*;
import ij.io.*;
import ij.process.*;
import java.io.*;
import java.util.zip.*;

/** `measure ZIP` prints each ROI's name, frame, area and centroid. `draw ZIP` first makes one with each tool. */
public class Rois {
    public static void main(String[] words) throws IOException {
        if (words[0].equals("draw")) draw(words[1]);
        try (ZipInputStream zip = new ZipInputStream(new FileInputStream(words[1]))) {
            while (zip.getNextEntry() != null) {
                Roi roi = RoiDecoder.openFromByteArray(zip.readAllBytes());
                ImageProcessor image = new ByteProcessor(1000, 1000);
                image.setRoi(roi);
                ImageStatistics found = ImageStatistics.getStatistics(image, ij.measure.Measurements.CENTROID, null);
                System.out.println(String.join(" ", roi.getName(), "" + roi.getTPosition(), "" + found.pixelCount,
                    "" + found.xCentroid, "" + found.yCentroid));
            }
        }
    }

    static void draw(String path) throws IOException {
        int[] x = {20, 90, 110, 60, 15}, y = {15, 22, 80, 55, 95};
        PolygonRoi spline = new PolygonRoi(x, y, 5, Roi.POLYGON);
        spline.fitSpline();
        Roi[] rois = {
            new Roi(5, 7, 10, 10),
            new Roi(30, 20, 60, 40, 24),
            new OvalRoi(40, 30, 51, 30),
            new PolygonRoi(x, y, 5, Roi.POLYGON),
            new PolygonRoi(new float[] {10.3f, 70.8f, 44.1f}, new float[] {12.2f, 30.7f, 88.4f}, 3, Roi.FREEROI),
            new EllipseRoi(20, 30, 100, 90, 0.5),
            new ShapeRoi(new Roi(10, 10, 60, 60)).not(new ShapeRoi(new Roi(20, 20, 15, 15))),
            spline,
        };
        try (ZipOutputStream zip = new ZipOutputStream(new FileOutputStream(path))) {
            for (int n = 0; n < rois.length; n++) {
                rois[n].setName("cell-" + (n + 1));
                zip.putNextEntry(new ZipEntry(rois[n].getName() + ".roi"));
                zip.write(RoiEncoder.saveAsByteArray(rois[n]));
            }
        }
    }
}
