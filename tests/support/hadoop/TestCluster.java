import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** Runs HDFS, and with "yarn" YARN too, as the site files on the class path describe them. */
public final class TestCluster {
    public static void main(String[] arguments) {
        try {
            startHdfs();
            if (arguments[0].equals("yarn")) startYarn();
            System.out.println("The cluster is up");
            Thread.sleep(Long.MAX_VALUE);
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static void startHdfs() throws Exception {
        Configuration conf = new HdfsConfiguration();
        new MiniDFSCluster.Builder(conf, new File("dfs").getAbsoluteFile())
            .nameNodePort(8020)
            .nameNodeHttpPort(9870)
            .checkDataNodeHostConfig(true)
            .build()
            .waitActive();
    }

    private static void startYarn() throws Exception {
        MiniYARNCluster yarn = new MiniYARNCluster("test", 2, 1, 1);
        yarn.init(new YarnConfiguration());
        yarn.getNodeManager(0).getConfig().set(YarnConfiguration.NM_ADDRESS, "node1:0");
        yarn.getNodeManager(1).getConfig().set(YarnConfiguration.NM_ADDRESS, "localhost:0");
        yarn.start();
        if (!yarn.waitForNodeManagersToConnect(60_000)) throw new IllegalStateException("no nodes");
    }
}
